#pragma once

#define __BITS_PER_LONG 64
#define __BITS_PER_LONG_LONG 64

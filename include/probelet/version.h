/* SPDX-License-Identifier: MIT */
/* The generation of the C API. It only grows: what an earlier one declared keeps working. */
#pragma once

#define PROBELET_API_VERSION 2

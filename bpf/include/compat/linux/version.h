/* LINUX_VERSION_CODE is always defined, and is the running kernel's. */
#pragma once

#ifndef KERNEL_VERSION
#define KERNEL_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | ((patch) < 255 ? (patch) : 255))
#endif

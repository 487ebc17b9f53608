/* The kernel's short integer names, and the headers that every file needs. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define PL_ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))
#define pl_container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

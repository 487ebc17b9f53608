/* A function may have several entries of which one calls another. Only the inner one sees each call once. */
#pragma once

#include "symbols/places.h"

/* Whether @name is the mangled name of a destructor that also frees the object. */
bool pl_is_deleting_destructor(const char *name);
/*
 * Removes such outer entries from @places, an array of struct pl_place: a constructor's or a destructor's variants, and
 * a symbol's older versions. It also removes the body that a deleting destructor has inlined.
 */
void pl_places_drop_wrappers(struct pl_binary *binary, GArray *places);

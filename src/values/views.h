/* Recognises the strings, vectors and smart pointers of C++, Rust and Go, by their names and their members' names. */
#pragma once

#include "values/source_type.h"

/* Sets the view of a struct whose members have been read, if it has one. @element is its first template argument. */
void pl_view_recognise(struct pl_source_type *type, struct pl_source_type *element);
/* Clang leaves libstdc++'s string, or a part of it, undefined. Fills in @type if it is that string. */
bool pl_view_recognise_by_name(struct pl_source_type *type);

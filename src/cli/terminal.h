/*
 * Takes the terminal on standard output for a full-screen view, and gives it back as it was: at the end, at any signal
 * that can be caught and would end probelet, and while probelet is suspended. There is only one.
 *
 * Meanwhile, standard output and error lead to a file, and a terminal on standard input is replaced by /dev/null. A
 * command that starts inherits those, so it neither draws on the view nor takes its keys. What it wrote, and probelet's
 * own notes, reach the terminal when that is given back.
 */
#pragma once

#include "base/buffer.h"

struct pl_terminal_size {
	u32 rows, columns;
};

/* Whether standard output is a terminal that can show such a view. */
bool pl_terminal_is_usable(void);
bool pl_terminal_take(GError **error);
/* Does nothing unless it is taken. A signal handler may call it. */
void pl_terminal_give_back(void);

struct pl_terminal_size pl_terminal_size(void);
void pl_terminal_write(const struct pl_buffer *text);
/* Whether the screen has been wiped since the last call, as after a suspension. */
bool pl_terminal_was_wiped(void);
/* Reads the keys that were typed, without waiting, and returns whether @key is among them. */
bool pl_terminal_got_key(char key);
/* Appends the last @size bytes of what is being held back. */
void pl_terminal_put_held(struct pl_buffer *out, size_t size);

/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Newer kernels add the strings and buffers behind a call's arguments to the records of the "syscalls" tracepoints, but
 * only after BPF programs have run. These routines give probelet's copies of those records the same contents.
 */
#pragma once

/* Like the kernel's, the copy of what cannot be read is empty. NULL is no failure, since some calls accept it. */
static __always_inline long count_unread(const void *source)
{
	if (source)
		__sync_fetch_and_add(&state.unread_arguments, 1);
	return 0;
}

/* The kernel takes Latin-1's control characters for unprintable. */
static __always_inline void replace_unprintable(u8 *text)
{
#pragma nounroll
	for (u32 i = 0; i < PL_ARGUMENT_LIMIT && text[i]; i++)
		if (text[i] < ' ' || (text[i] >= 0x7f && text[i] < 0xa0))
			text[i] = '.';
}

/* @text has PL_ARGUMENT_ROOM bytes. Returns the size with the NUL. */
ROUTINE long copy_string_argument(u8 *text, const char *source)
{
	/* One byte more than is kept tells whether the string was cut. */
	long size = bpf_probe_read_user_str(text, PL_ARGUMENT_LIMIT + 2, source);

	if (size < 0)
		return count_unread(source);
	replace_unprintable(text);
	if (size <= PL_ARGUMENT_LIMIT + 1)
		return size;
	__sync_fetch_and_add(&state.cut_arguments, 1);
	__builtin_memcpy(text + PL_ARGUMENT_LIMIT, "...", sizeof("..."));
	return PL_ARGUMENT_ROOM;
}

ROUTINE long copy_buffer_argument(u8 *bytes, const void *source, u64 size)
{
	if (size > PL_ARGUMENT_LIMIT)
		size = PL_ARGUMENT_LIMIT;
	barrier_var(size);
	if (size > PL_ARGUMENT_LIMIT || bpf_probe_read_user(bytes, size, source))
		return count_unread(source);
	return size;
}

/*
 * The copies above cannot take a page fault, and a string constant that the program has not yet used needs one. These
 * run before them, in a program that may sleep. They touch what the kernel's own tracepoint would.
 */
ROUTINE void fault_in_string(const char *source)
{
	char copy[PL_ARGUMENT_LIMIT + 2];

	if (!source || bpf_probe_read_user_str(copy, sizeof(copy), source) >= 0 || bpf_copy_from_user(copy, 1, source))
		return;
	/* If it still fails, the string runs on into the next page. */
	if (bpf_probe_read_user_str(copy, sizeof(copy), source) < 0)
		bpf_copy_from_user(copy, sizeof(copy), source);
}

ROUTINE void fault_in_buffer(const void *source, u64 size)
{
	char copy[PL_ARGUMENT_LIMIT];

	if (size > sizeof(copy))
		size = sizeof(copy);
	barrier_var(size);
	if (size <= sizeof(copy))
		bpf_copy_from_user(copy, size, source);
}

/* See src/probe/user/semaphore.h. The cookie has the distances from the probe to the copy and to the semaphore. */
ROUTINE void check_semaphore(u64 *registers)
{
	u64 cookie = bpf_get_attach_cookie(registers);
	const char *probe = (void *)registers[PL__ARCH_IP];
	u16 copy, real;

	/* A page that cannot be read has not been written to, so the 0 that a failed read leaves is right. */
	bpf_probe_read_user(&copy, sizeof(copy), probe + (s32)(cookie >> 32));
	bpf_probe_read_user(&real, sizeof(real), probe + (s32)cookie);
	if (copy && !real)
		__sync_fetch_and_add(&state.unraised_semaphores, 1);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The watcher of src/probe/kernel/kprobe_missed.h. */
#pragma once

/*
 * At a kernel function's entry, after the return probe's handler. That has replaced the return address by @trampoline,
 * unless it has no room to follow this call.
 */
ROUTINE u64 return_is_missed(const u64 *registers, u64 trampoline)
{
	u64 return_address;

#ifdef PL__ARCH_LINK_REGISTER
	return_address = registers[PL__ARCH_LINK_REGISTER];
#else
	if (bpf_probe_read_kernel(&return_address, sizeof(return_address), (void *)registers[PL__ARCH_SP]))
		return false;
#endif
	return return_address != trampoline;
}

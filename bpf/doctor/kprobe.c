/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(entered);
SIGN(returned);

SEC("kprobe/" CALL_PREFIX "getpgid")
int on_entry(void *ctx)
{
	SEND(entered);
	return 0;
}

SEC("kretprobe/" CALL_PREFIX "getpgid")
int on_return(void *ctx)
{
	SEND(returned);
	return 0;
}

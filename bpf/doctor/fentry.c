/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(entered);
SIGN(returned);

SEC("fentry/" CALL_PREFIX "getpgid")
int on_entry(void *ctx)
{
	SEND(entered);
	return 0;
}

SEC("fexit/" CALL_PREFIX "getpgid")
int on_return(void *ctx)
{
	SEND(returned);
	return 0;
}

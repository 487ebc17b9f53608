/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(entered);

SEC("kprobe.multi/" CALL_PREFIX "?etpgid")
int on_entry(void *ctx)
{
	SEND(entered);
	return 0;
}

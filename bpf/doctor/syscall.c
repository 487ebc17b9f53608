/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(entered);
SIGN(returned);

SYSCALL_ENTER(getpgid)
{
	SEND(entered);
}

SYSCALL_EXIT(getpgid)
{
	SEND(returned);
}

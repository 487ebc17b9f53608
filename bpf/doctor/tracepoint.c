/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(renamed);

TRACEPOINT(task, task_rename)
{
	SEND(renamed);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

SIGN(renamed);

RAW_TRACEPOINT(task_rename)
{
	SEND(renamed);
}

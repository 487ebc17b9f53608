/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "doctor.h"

PARAM(char[32], address, "", "Of the workload's function, which has no name in a stripped file");

SIGN(entered);
SIGN(marked);

UPROBE("/proc/self/exe", $address)
{
	SEND(entered);
}

USDT("/proc/self/exe", probelet, doctor)
{
	SEND(marked);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Behind the term as:FIELD=signal and its like: the names are read from this object's types. It is never run. */
#include <probelet.h>
#include <probelet/names.h>

as_signal signal;
as_capability capability;
as_tcp_state tcp_state;

/* The process that doctor traces: probelet itself, started again. It does one thing for each kind of probe to see. */
#pragma once

#include "base/types.h"

#define PL_DOCTOR_WORKLOAD_OPTION "--run-workload"

void pl_doctor_workload_run(void);
/* The address, in the program's file, of a function that only the workload calls. */
u64 pl_doctor_workload_function_address(void);

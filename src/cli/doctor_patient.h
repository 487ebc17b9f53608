/* The process that doctor traces: probelet itself, started again. It does one thing for each kind of probe to see. */
#pragma once

#include "base/types.h"

#define PL_PATIENT_OPTION "--be-the-patient"

void pl_patient_run(void);
/* The address, in the program's file, of a function that only a patient calls. */
u64 pl_patient_function_address(void);

/* Measures what a user probe's trap costs here. It differs a hundredfold between machines, and most in virtual ones. */
#pragma once

#include "bpf/link_pool.h"

/* Of one hit of an empty program. */
struct pl_trap_cost {
	u64 emulated_ns; /* on an instruction that the kernel carries out itself */
	u64 stepped_ns;	 /* on one that it runs in a single step, which takes a second trap */
};

/*
 * Probes some code that only this process has, and so waits for the kernel for a moment. @pool gets the links. If that
 * fails, the result is the cost on a fast machine.
 */
struct pl_trap_cost pl_trap_cost_measure(struct pl_link_pool *pool);

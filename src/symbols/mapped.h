/* The files that a running process has mapped. */
#pragma once

#include "symbols/binary.h"

struct pl_process_mapping {
	char *path;	/* as the process sees it */
	char *identity; /* its device and inode */
	u64 start, end;
	bool is_code;
};

/* An array with a struct pl_process_mapping for each mapping of a file, which is empty if there is no process @pid. */
GArray *pl_process_mappings(pid_t pid);
/* The very file that is running, even after an upgrade has replaced it. NULL if it is no ELF file. */
struct pl_binary *pl_process_mapping_open(const struct pl_process_mapping *file, pid_t pid);

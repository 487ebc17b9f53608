/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * The kernel's types, as far as the toolbox reads them. The build compiles against these and not against the build
 * machine's, which may have none. libbpf finds each member by its name in the running kernel, so order means nothing.
 */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
	unsigned long arg_start;
	unsigned long arg_end;
};

struct task_struct {
	struct mm_struct *mm;
};

struct linux_binprm {
	const char *filename;
};

struct gendisk {
	char disk_name[32];
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	unsigned int bi_opf;
};

struct request {
	struct bio *bio;
};

struct request_queue;

#pragma clang attribute pop

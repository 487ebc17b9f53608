/* Follows a section's "file->f_inode->i_ino" through the kernel's BTF. */
#pragma once

#include "probe/kernel/prototype.h"

/* Gives @location the size and the sign of the type @id. A struct keeps its first word. */
void pl_kernel_value_narrow(const struct btf *btf, u32 id, struct pl_location *location);
/* The value that @argument's steps lead to from @parameter. An array gives its address. */
bool pl_kernel_value_locate(const struct pl_prototype *prototype, const struct pl_parameter *parameter,
			    const struct pl_section_argument *argument, struct pl_location *location, GError **error);

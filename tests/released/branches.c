#include <probelet.h>

SAMPLE_FILTER(has_branch)
{
	u64 entry[3];

	return sample_branch(sample, 0, &entry);
}

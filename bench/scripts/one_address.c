#include <probelet.h>

SAMPLE_FILTER(one_address)
{
	return sample->addr == 4096;
}

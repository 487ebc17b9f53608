// "throws N" calls timed() N times. Some calls throw, and some catch what an inner one has thrown.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

static long calls, returns;
static long call(int kind);

extern "C" __attribute__((noipa)) long timed(long number, int kind)
{
	if (kind == 1)
		throw std::runtime_error("thrown");
	try {
		if (kind == 2)
			call(1);
	} catch (const std::exception &) {
		return number;
	}
	return number;
}

static long call(int kind)
{
	long number = timed(++calls, kind);

	returns++;
	return number;
}

int main(int, char **argv)
{
	for (int turn = 0; calls < atol(argv[1]); turn++) {
		try {
			call(turn % 3);
		} catch (const std::exception &) {
		}
	}
	fprintf(stderr, "%ld calls, %ld returns\n", calls, returns);
}

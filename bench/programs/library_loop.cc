/* library_loop TURNS: everyday work with libc and libstdc++. The benchmark probes whatever functions this imports. */
#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include <chrono>
#include <list>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>

#include "timed_loop.h"

static volatile long sink;

static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void use_libc(long i)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static FILE *file = fopen("/dev/null", "w");
	char text[64], *rest;
	int numbers[] = { 3, 1, 2 };
	time_t seconds = i;
	struct tm date;
	struct in_addr address;

	pthread_mutex_lock(&mutex);
	snprintf(text, sizeof(text), "%ld,2.5", i);
	sink = strtol(strtok_r(text, ",", &rest), NULL, 10) + (long)strtod(rest, NULL) + !getenv("HOME");
	qsort(numbers, 3, sizeof(int), compare);
	strftime(text, sizeof(text), "%F", gmtime_r(&seconds, &date));
	sink = inet_pton(AF_INET, "192.0.2.1", &address) + getpid() + rand() + write(fileno(file), text, 1);
	fputs(text, file);
	fputc('\n', file);
	fflush(file);
	free(realloc(strdup(text), 200));
	pthread_mutex_unlock(&mutex);
}

static void use_libstdcxx(long i)
{
	std::string text("a line that is too long for a short string");
	std::map<long, int> ordered{ { i, 1 }, { i + 1, 2 } };
	std::unordered_map<std::string, int> hashed;
	std::list<long> list{ i };
	std::stringstream stream;
	int number;

	text.append(" and more").insert(0, "first ").replace(2, 3, "x");
	sink = text.find("long") + text.rfind('a') + text.compare("other") + text.substr(3, 20).size();
	hashed[text] = ordered.rbegin()->second;
	ordered.erase(ordered.begin());
	stream << i << ' ' << 2.5 << std::endl;
	stream >> number;
	std::getline(stream, text);
	sink = number + list.back() + std::chrono::steady_clock::now().time_since_epoch().count();
}

static void turn(long i)
{
	use_libc(i);
	use_libstdcxx(i);
}

int main(int argc, char **argv)
{
	return timed_loop(argv, turn);
}

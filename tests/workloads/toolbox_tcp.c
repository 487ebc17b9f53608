/* Jobs for the toolbox's scripts about TCP. Each talks only to its own sockets, on loopback. */
/* build: -O0 */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include "jobs.h"

#define SERVER_ADDRESS "127.0.0.2"
#define BACKLOG 7

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

static char data[5000];

static union address address_of(int fd)
{
	union address address;

	MUST(getsockname(fd, &address.any, &(socklen_t){ sizeof(address) }));
	return address;
}

/* Both families keep the port in the same place. */
static int with_port_as(const char *name, int fd)
{
	fact(name, ntohs(address_of(fd).four.sin_port));
	return fd;
}

static int bound(int family, int type, const char *name)
{
	union address address = { .six = { AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT } };
	int fd = MUST(socket(family, type, 0));

	if (family == AF_INET)
		address.four = (struct sockaddr_in){ AF_INET, 0, { inet_addr(SERVER_ADDRESS) } };
	MUST(bind(fd, &address.any, sizeof(address)));
	return with_port_as(name, fd);
}

static int listening(int family, const char *name)
{
	int fd = bound(family, SOCK_STREAM, name);

	MUST(listen(fd, BACKLOG));
	return fd;
}

static int connected(int listener, const char *name)
{
	union address address = address_of(listener);
	int fd = MUST(socket(address.any.sa_family, SOCK_STREAM, 0));

	MUST(connect(fd, &address.any, sizeof(address)));
	return with_port_as(name, fd);
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info;

	MUST(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info;
}

#define AWAIT(condition)                                         \
	for (int tries = 0; !(condition); tries++, usleep(1000)) \
		if (tries == 30000)                              \
	errx(1, "gave up waiting for %s", #condition)

/* Three connections queue up before the first is accepted. One more comes by IPv6, and one is not TCP. */
static void queue(char **unused)
{
	int four = listening(AF_INET, "four"), six = listening(AF_INET6, "six");
	int local = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_un path = { AF_UNIX, "socket" };

	connected(four, "first");
	connected(four, "second");
	connected(four, "third");
	/* For a listener, this member is the length of the queue. */
	AWAIT(info_of(four).tcpi_unacked == 3);
	for (int i = 0; i < 3; i++)
		MUST(accept(four, NULL, NULL));
	connected(six, "fourth");
	MUST(accept4(six, NULL, NULL, 0));

	MUST(bind(local, (void *)&path, sizeof(path)));
	MUST(listen(local, 1));
	MUST(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&path, sizeof(path)));
	MUST(accept(local, NULL, NULL));
}

/* The client sends 300 bytes, gets 5000, and closes first. */
static void talk(char **unused)
{
	int listener = listening(AF_INET, "server"), client = connected(listener, "client");
	int server = MUST(accept(listener, NULL, NULL)), ends[2];

	MUST(write(client, data, 100));
	MUST(send(client, data, 200, 0));
	MUST(recv(server, data, 50, MSG_PEEK));
	MUST(recv(server, data, 300, MSG_WAITALL));
	MUST(pipe(ends));
	MUST(write(ends[1], data, 5000));
	MUST(splice(ends[0], NULL, server, NULL, 5000, 0));
	for (int got = 0; got < 5000;)
		got += MUST(read(client, data, 5000));
	usleep(50000);
	MUST(shutdown(client, SHUT_WR));
	AWAIT(info_of(client).tcpi_state == TCP_FIN_WAIT2);
	MUST(shutdown(server, SHUT_WR));
	AWAIT(info_of(client).tcpi_state == TCP_CLOSE && info_of(server).tcpi_state == TCP_CLOSE);
}

/* The server's socket drops all that arrives, until the client has sent its byte again. */
static void lose_data(char **unused)
{
	int listener = listening(AF_INET, "server"), client = connected(listener, "client");
	int server = MUST(accept(listener, NULL, NULL));
	struct sock_fprog drop_all = { 1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0) };

	MUST(setsockopt(server, SOL_SOCKET, SO_ATTACH_FILTER, &drop_all, sizeof(drop_all)));
	MUST(write(client, data, 1));
	AWAIT(info_of(client).tcpi_total_retrans);
	MUST(setsockopt(server, SOL_SOCKET, SO_DETACH_FILTER, &(int){ 0 }, sizeof(int)));
	AWAIT(!info_of(client).tcpi_unacked);
	fact("resent", info_of(client).tcpi_total_retrans);
}

/* A listener that waits for data, and gets none in a second, sends its half of the handshake once more. */
static void repeat_handshake(char **unused)
{
	int listener = listening(AF_INET6, "server");

	MUST(setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){ 1 }, sizeof(int)));
	connected(listener, "client");
	MUST(accept(listener, NULL, NULL));
}

/* Two packets for ports of its own that take none: one by TCP and IPv4, and one by UDP and IPv6. */
static void refusals(char **unused)
{
	union address stream = address_of(bound(AF_INET, SOCK_STREAM, "deaf"));
	int aloof = bound(AF_INET6, SOCK_DGRAM, "aloof");
	union address datagram = address_of(aloof);

	/* Connected to itself, it takes nothing from others. */
	MUST(connect(aloof, &datagram.any, sizeof(datagram)));
	if (!connect(bound(AF_INET, SOCK_STREAM, "caller"), &stream.any, sizeof(stream)))
		errx(1, "the connection was not refused");
	MUST(sendto(bound(AF_INET6, SOCK_DGRAM, "sender"), data, 1, 0, &datagram.any, sizeof(datagram)));
}

/* The server sends no data, so its estimate stays that of the handshake, while it gets one byte and a FIN. */
static void one_way(char **unused)
{
	int listener = listening(AF_INET, "server"), client = connected(listener, "client");
	int server = MUST(accept(listener, NULL, NULL));

	fact("microseconds", info_of(server).tcpi_rtt);
	MUST(write(client, data, 1));
	MUST(read(server, data, 1));
	MUST(shutdown(client, SHUT_WR));
	MUST(read(server, data, 1));
}

int main(int argc, char **argv)
{
	static const struct job jobs[] = {
		JOB(queue), JOB(talk), JOB(lose_data), JOB(repeat_handshake), JOB(refusals), JOB(one_way), {}
	};

	return run_job(jobs, argv);
}

// Answers each HTTP request after work in a function that the compiler inlines.
#include <arpa/inet.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

namespace shop
{

struct Cart {
	std::vector<uint64_t> prices = std::vector<uint64_t>(10000, 3);

	[[gnu::always_inline]] uint64_t total() const
	{
		uint64_t sum = 0;

		for (uint64_t round = 1; round < 1000; round++)
			for (uint64_t price : prices)
				sum = (sum + price) % (round + 1000); // summing
		return sum;
	}
};

[[gnu::noinline]] void check_out(const Cart &cart, int client)
{
	unsigned long total = cart.total(); // checking out

	dprintf(client, "HTTP/1.1 200 OK\r\nTotal: %lu\r\nContent-Length: 0\r\n\r\n", total);
}

} // namespace shop

int main()
{
	sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	shop::Cart cart;
	char request[1024];

	if (bind(listener, (sockaddr *)&address, size) < 0 || listen(listener, 8) < 0 ||
	    getsockname(listener, (sockaddr *)&address, &size) < 0)
		return 1;
	printf("port %d ready\n", ntohs(address.sin_port));
	fflush(stdout);
	for (int client; (client = accept(listener, nullptr, nullptr)) >= 0; close(client))
		while (read(client, request, sizeof(request)) > 0)
			shop::check_out(cart, client);
}

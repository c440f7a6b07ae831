/* C++ names, and an exception that passes through traced calls. */
#include <cstdio>
#include <stdexcept>

#include "traced.h"

namespace shop
{
struct Cart {
	int total = 0;
	int add(int price);
	int add(const char *coupon) const;
};

TRACED int Cart::add(int price)
{
	if (price < 0)
		throw std::invalid_argument("negative");
	return total += price;
}

TRACED int Cart::add(const char *coupon) const
{
	return total + coupon[0];
}

TRACED int checkout(Cart &cart, int price)
{
	try {
		cart.add(price);
	} catch (const std::exception &error) {
		std::puts(error.what());
	}
	return cart.add("x") + 1;
}
} // namespace shop

int main(int count, char **)
{
	shop::Cart cart;

	std::printf("%d\n", shop::checkout(cart, count));
	std::printf("%d\n", shop::checkout(cart, -count));
}

// Makes a known tree of calls, some of which an exception leaves, for test_call_trees.py.
#include <stdexcept>
#include <string>

#define TRACED __attribute__((noipa))

namespace shop {

TRACED int check(int count)
{
	if (count < 0)
		throw std::range_error("count");
	return count;
}

TRACED int price(const std::string &item, int count)
{
	return check(count) * item.size();
}

TRACED long price(long cents)
{
	return cents + 1;
}

TRACED long handle(int count)
{
	try {
		return price("coffee", count) + 100;
	} catch (const std::range_error &) {
		return price(41L) + 100;
	}
}

}

int main()
{
	return shop::handle(-1) + shop::handle(2) == 254 ? 0 : 1;
}

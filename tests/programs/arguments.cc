// Passes arguments of many kinds, each function once, for test_arguments.py.
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#define PROBED __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "g"(x) : "memory")

namespace shop {

enum class Size : unsigned char { small, large = 200 };
struct Base { int id; };
struct Item : Base {
	std::string name;
	long price;
};
struct Empty {};
struct Handle {
	int fd;
	~Handle() { USE(fd); }
};
struct Plain {
	int a, b;
	Plain(int a, int b) : a(a), b(b) {}
	Plain(const Plain &) = default;
};

class Cart {
public:
	virtual ~Cart() = default;
	PROBED long f_add(const Item &item, int count) { USE(&item); return total += item.price * count; }
	long total = 5;
	std::vector<int> counts{ 1, 2, 3 };
};

PROBED size_t f_strings(std::string a, const std::string &b, std::string_view c, const std::string *d)
{
	USE(&a); USE(&b); USE(c.data()); USE(d);
	return a.size() + b.size() + c.size();
}

PROBED void f_vectors(const std::vector<long> &a, std::vector<std::string> b, const std::vector<Item> &c, int d)
{
	USE(&a); USE(&b); USE(&c); USE(d);
}

PROBED std::string f_made(int a, Size b, const int &c)
{
	return std::string(a + c + (b == Size::large), 'z');
}

PROBED int f_classes(Empty a, Handle b, Plain c, bool d, int e)
{
	return b.fd + c.a + c.b + d + e;
}

PROBED void f_owners(std::unique_ptr<Item> a, std::shared_ptr<Item> b, long c)
{
	USE(a.get()); USE(b.get()); USE(c);
}

template <typename T> PROBED T f_twice(T a, unsigned b) { return a * 2 + b; }

}

int main()
{
	using namespace shop;
	volatile int one = 1;
	Item item{ { 3 }, "a name that is too long for the small buffer", 250 };
	std::string second = "second";
	Cart cart;

	USE(cart.f_add(item, 2 * one));
	USE(f_strings("first", second, std::string_view(item.name.c_str() + 2, 4 * one), nullptr));
	f_vectors({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 }, { "x", "yy" }, { item }, -one);
	USE(f_made(2 * one, one ? Size::large : Size::small, 3 * one).size());
	USE(f_classes({}, { 9 * one }, { 4 * one, 5 * one }, one, 6 * one));
	f_owners(std::make_unique<Item>(item), nullptr, 12 * one);
	USE(f_twice<short>(-4 * one, 7 * one));
}

// Passes arguments of many kinds, each function once, for test_arguments.py.
package main

import "os"

type Peer struct {
	Name string
	Port uint16
}

type Request struct {
	ID   int32
	Path string
	Peer *Peer
	Tags []string
}

type Pair struct{ First, Second int16 }

var sink int

//go:noinline
func f_numbers(a int8, b uint16, c int32, d uint64, e bool, f float64, g uintptr) int {
	return int(a) + int(b) + int(c) + int(d) + int(f) + int(g) + map[bool]int{true: 1}[e]
}

//go:noinline
func f_text(a string, b []int32, c *string) (resultSize int, resultText string) {
	total := len(a) + len(b) + len(*c) + int(b[0]) + int(a[0])
	return total, a[1:]
}

//go:noinline
func (req *Request) f_handle(peer Peer, pair Pair) error {
	sink += int(req.ID) + int(peer.Port) + len(peer.Name) + int(peer.Name[0]) + int(pair.First+pair.Second)
	return nil
}

//go:noinline
func f_spilled(a, b, c, d string, e Peer, f [3]int32, g int) [2]int {
	return [2]int{int(a[0]+b[0]+c[0]+d[0]) + int(e.Port) + len(e.Name), int(f[0]+f[2]) + g}
}

func main() {
	one := len(os.Args)
	name := "third"
	req := &Request{-7, "/index.html and more"[:10+one], &Peer{"gateway", 8080}, []string{"x", "yy"}}

	sink += f_numbers(int8(-one), 2, -3, 4, true, 0.5, 7)
	n, _ := f_text("first and more"[:4+one], []int32{1, -2, 3}, &name)
	req.f_handle(Peer{"upstream", 443}, Pair{5, int16(-5 - one)})
	sink += n + f_spilled("a", "b", "c", "d", Peer{"e", 9}, [3]int32{1, 2, 3}, 10)[1]
}

// Keeps Go's scheduler, its growing stacks and its collector busy.
package main

import (
	"sort"
	"strconv"
	"syscall"
)

func depth(n int) int {
	if n < 2 {
		return n
	}
	return depth(n-1) + depth(n-2)
}

func main() {
	syscall.Write(1, []byte("ready\n"))
	done := make(chan int)
	for round := 0; ; round++ {
		for worker := 0; worker < 4; worker++ {
			go func(seed int) {
				counts, keys := map[string]int{}, []string{}
				for i := 0; i < 2000; i++ {
					keys = append(keys, strconv.Itoa(seed*i%997))
					counts[keys[i]] += depth(i % 8)
				}
				sort.Strings(keys)
				done <- len(counts)
			}(round + worker)
		}
		for worker := 0; worker < 4; worker++ {
			<-done
		}
	}
}

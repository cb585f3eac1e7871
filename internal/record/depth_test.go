package record

import (
	"strings"
	"testing"
)

func TestFitsBelow(t *testing.T) {
	for _, depth := range []int{0, 1, 10, MaxDepth - 1, MaxDepth} {
		for _, core := range []string{"\x01", "\xd9\xff" + strings.Repeat("x", 255)} {
			value := Value(strings.Repeat("\x91", depth) + core)
			if room := MaxDepth - depth; !value.FitsBelow(room) || value.FitsBelow(room+1) {
				t.Errorf("%d levels must fit below exactly %d", depth, room)
			}
		}
	}
}

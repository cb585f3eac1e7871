package route

import "unsafe"

// podAddress stands for a pod's metadata: a batch gives equal maps one address, and never changes
// the bytes there.
type podAddress struct{ kubernetes, namespace *byte }

// plan is what is left to do for each record of a pod.
type plan struct {
	pod podAddress
	// numbers are the routes taken, or if conditional, the positions of the rules still in question.
	numbers     []int
	conditional bool
}

// maxPlans bounds a Matcher's memory on a chunk in which no two records share their metadata.
const maxPlans = 2048

// planTable holds plans by pod, with open addressing. A Go map here would be over a third of the cost
// of routing interleaved pods. The zero planTable is ready.
type planTable struct {
	slots []plan // a power of two, at most half of them in use
	count int
}

// slot returns pod's plan, or else the empty slot where it belongs.
func (t *planTable) slot(pod podAddress) *plan {
	mixed := (uint64(uintptr(unsafe.Pointer(pod.kubernetes))) ^ uint64(uintptr(unsafe.Pointer(pod.namespace)))<<20) * 0x9e3779b97f4a7c15
	for i := int(mixed >> 40); ; i++ {
		if p := &t.slots[i&(len(t.slots)-1)]; p.pod == pod || p.pod.kubernetes == nil {
			return p
		}
	}
}

// find returns pod's plan, or nil. It is valid until the next add.
func (t *planTable) find(pod podAddress) *plan {
	if t.count > 0 {
		if p := t.slot(pod); p.pod == pod {
			return p
		}
	}
	return nil
}

func (t *planTable) add(p plan) {
	if old := t.slots; 2*t.count == len(old) {
		t.slots = make([]plan, max(4, 4*len(old)))
		for _, held := range old {
			if held.pod.kubernetes != nil {
				*t.slot(held.pod) = held
			}
		}
	}
	*t.slot(p.pod) = p
	t.count++
}

func (t *planTable) empty() {
	clear(t.slots)
	t.count = 0
}

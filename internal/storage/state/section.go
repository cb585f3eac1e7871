package state

import "slices"

// Section describes an [OUTPUT] section that has no Id, so that it finds its state again wherever it
// moves in the file. Settings may hold secrets, so only digests of them are stored.
type Section struct {
	Match string `json:"match"`
	Alias string `json:"alias,omitempty"`
	// ConfigFile is the path of the pipeline file, if there is one.
	ConfigFile string `json:"config_file,omitempty"`
	// Outputs is a digest of the outputs' settings, and Stages one of their names and all else.
	Outputs string `json:"outputs"`
	Stages  string `json:"stages"`
	// Orphaned says that no section fitted this state at some start. After that only a section that is
	// the same in every way does: a new one with a common Match must not inherit a stranger's backlog.
	Orphaned bool `json:"orphaned,omitempty"`
}

// likenesses are the ways in which a running section can be a stored one, the surest first.
var likenesses = []func(a, b Section) bool{
	identical,
	func(a, b Section) bool { return a.Alias != "" && a.Alias == b.Alias },
	func(a, b Section) bool { return a.Match == b.Match && a.Outputs == b.Outputs },
	func(a, b Section) bool {
		return a.Match == b.Match && a.ConfigFile != "" && a.ConfigFile == b.ConfigFile
	},
	// Either the outputs or the Match has changed. Neither is likelier, so each can make the other ambiguous.
	func(a, b Section) bool { return a.Stages == b.Stages && (a.Match == b.Match || a.Outputs == b.Outputs) },
	func(a, b Section) bool { return a.Match == b.Match },
}

func identical(running, stored Section) bool {
	stored.Orphaned = false
	return running == stored
}

// barred reports whether a stored section is not the running one, however alike they are otherwise.
func barred(running, stored Section) bool {
	if stored.Orphaned {
		return !identical(running, stored)
	}
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	sameAlias := running.Alias != "" && running.Alias == stored.Alias
	otherName := differ(running.Alias, stored.Alias) || !sameAlias && differ(running.ConfigFile, stored.ConfigFile)
	return otherName && running.Outputs != stored.Outputs
}

// Assign returns, for each running section, the index of the stored one whose state is its own, or -1.
// The order of either list plays no part. A stored section that fits several running ones, or the
// other way round, is assigned to none; but if they are the same in every way and interchangeable
// holds for the stored one, it goes to any of them.
func Assign(running, stored []Section, interchangeable func(stored int) bool) []int {
	assigned := slices.Repeat([]int{-1}, len(running))
	// A section is decided at the first likeness that fits it to any other.
	runningDecided, storedDecided := make([]bool, len(running)), make([]bool, len(stored))
	for _, alike := range likenesses {
		type pair struct{ running, stored int }
		var pairs []pair
		runningFits, storedFits := make([]int, len(running)), make([]int, len(stored))
		for r := range running {
			for s := range stored {
				if !runningDecided[r] && !storedDecided[s] && alike(running[r], stored[s]) && !barred(running[r], stored[s]) {
					pairs = append(pairs, pair{r, s})
					runningFits[r]++
					storedFits[s]++
				}
			}
		}
		for _, p := range pairs {
			runningDecided[p.running], storedDecided[p.stored] = true, true
			if assigned[p.running] >= 0 || slices.Contains(assigned, p.stored) {
				continue
			}
			unique := runningFits[p.running] == 1 && storedFits[p.stored] == 1
			if unique || identical(running[p.running], stored[p.stored]) && interchangeable(p.stored) {
				assigned[p.running] = p.stored
			}
		}
	}
	return assigned
}

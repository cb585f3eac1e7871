package state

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

// likenesses are the ways in which two sections can be the same one, the surest first. Each gives the
// parts that must be equal, or false if the section has none.
var likenesses = []func(s Section) (Section, bool){
	func(s Section) (Section, bool) {
		s.Orphaned = false
		return s, true
	},
	func(s Section) (Section, bool) { return Section{Alias: s.Alias}, s.Alias != "" },
	func(s Section) (Section, bool) {
		return Section{Match: s.Match, ConfigFile: s.ConfigFile}, s.ConfigFile != ""
	},
	// Only the stages have changed; only the outputs; only the Match; or all but the Match.
	func(s Section) (Section, bool) { return Section{Match: s.Match, Outputs: s.Outputs}, true },
	func(s Section) (Section, bool) { return Section{Match: s.Match, Stages: s.Stages}, true },
	func(s Section) (Section, bool) { return Section{Outputs: s.Outputs, Stages: s.Stages}, true },
	func(s Section) (Section, bool) { return Section{Match: s.Match}, true },
}

// Assign returns, for each running section, the index of the stored one whose state is its own, or -1.
// The order of either list plays no part. A stored section that fits several running ones, or the
// other way round, is assigned to none; but if they are the same in every way and interchangeable
// holds for the stored one, it goes to any of them.
func Assign(running, stored []Section, interchangeable func(stored int) bool) []int {
	assigned := make([]int, len(running))
	for i := range assigned {
		assigned[i] = -1
	}
	runningDone, storedDone := make([]bool, len(running)), make([]bool, len(stored))
	for level, likeness := range likenesses {
		type group struct{ running, stored []int }
		groups := map[Section]group{}
		for i, s := range running {
			if key, ok := likeness(s); ok && !runningDone[i] {
				groups[key] = group{append(groups[key].running, i), nil}
			}
		}
		for i, s := range stored {
			if key, ok := likeness(s); ok && !storedDone[i] && (level == 0 || !s.Orphaned) {
				groups[key] = group{groups[key].running, append(groups[key].stored, i)}
			}
		}
		for _, g := range groups {
			if len(g.running) == 0 || len(g.stored) == 0 {
				continue
			}
			for _, i := range g.running {
				runningDone[i] = true
			}
			unique := len(g.running) == 1 && len(g.stored) == 1
			for _, i := range g.stored {
				storedDone[i] = true
				if len(g.running) > 0 && (unique || level == 0 && interchangeable(i)) {
					assigned[g.running[0]] = i
					g.running = g.running[1:]
				}
			}
		}
	}
	return assigned
}

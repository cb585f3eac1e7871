package main

import (
	"fmt"
	"slices"
)

// draw returns a bar chart of CPU per record, for the jobs that have a native chain. Each job has its own scale.
func draw(standings []standing) []byte {
	const width, left, longestBar, row, gap, top = 720, 230, 410.0, 22, 14, 44
	standings = slices.DeleteFunc(standings, func(s standing) bool { return !s.job.native })
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">CPU of the whole agent per record (less is better)</text>
`, width, top+len(standings)*(3*row+gap))
	y := top
	for _, s := range standings {
		most := max(s.medians[native].cpuPerRecord, s.medians[sluice].cpuPerRecord)
		svg = fmt.Appendf(svg, "<text x=\"12\" y=\"%d\" font-weight=\"bold\">%s</text>\n", y+14, s.job.name)
		for _, bar := range []struct{ contender, label, colour string }{
			{native, "native filters", "#d08a3c"}, {sluice, "sluice", "#2a6fb0"}, {floor, "null output", "#b5b5b5"},
		} {
			cpu := s.medians[bar.contender].cpuPerRecord
			length := longestBar * cpu / most
			svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%.1f µs</text>`+"\n",
				left-8, y+14, bar.label, left, y, length, row-4, bar.colour, left+length+6, y+14, cpu)
			y += row
		}
		y += gap
	}
	return append(svg, "</svg>\n"...)
}

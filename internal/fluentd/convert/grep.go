package convert

import (
	"fmt"
	"strings"

	"sluice/internal/fluentd"
)

// grep makes one drop step. Fluentd pools the tests of all <and> sections, and likewise of all <or> sections.
func grep(b *block) []step {
	needAll := append(numberedTests(b, "regexp"), sectionTests(b, "regexp")...)
	dropAny := append(numberedTests(b, "exclude"), sectionTests(b, "exclude")...)
	var needAny, dropAll []regexpTest
	for _, section := range b.sections("and") {
		needAll = append(needAll, sectionTests(section, "regexp")...)
		dropAll = append(dropAll, sectionTests(section, "exclude")...)
	}
	for _, section := range b.sections("or") {
		needAny = append(needAny, sectionTests(section, "regexp")...)
		dropAny = append(dropAny, sectionTests(section, "exclude")...)
	}
	reasons := append(spell(needAll, regexpTest.notFound), spell(dropAny, regexpTest.found)...)
	if needAny != nil {
		reasons = append(reasons, allOf(spell(needAny, regexpTest.notFound)...))
	}
	if dropAll != nil {
		reasons = append(reasons, allOf(spell(dropAll, regexpTest.found)...))
	}
	// A part of the tests could drop records that all of them would keep.
	if b.incomplete || reasons == nil {
		return nil
	}
	b.c.notef(b.Origin, "grep finds nothing in a field that is a map or a list; Fluentd searches Ruby's text of it")
	return []step{{kind: "drop", condition: anyOf(reasons...), settings: mapping()}}
}

func spell(tests []regexpTest, as func(regexpTest) string) (conditions []string) {
	for _, test := range tests {
		conditions = append(conditions, as(test))
	}
	return conditions
}

func sectionTests(parent *block, name string) (tests []regexpTest) {
	for _, b := range parent.sections(name) {
		key := b.requireField("key")
		param := b.require("pattern")
		if key == nil || param == nil {
			continue
		}
		if source, ok := b.regexp(param); ok {
			tests = append(tests, b.test(param, key, source))
		}
	}
	return tests
}

// numberedTests reads the old spelling, such as "regexp1 level ^warn".
func numberedTests(b *block, name string) (tests []regexpTest) {
	for number := 1; number <= 20; number++ {
		param := b.get(fmt.Sprint(name, number))
		if param == nil {
			continue
		}
		key, source, found := strings.Cut(param.Text, " ")
		if !found {
			b.errorf(param.Origin, "%s: expected a key and an expression", param.Key)
		}
		tests = append(tests, b.test(param, b.field(param, key), source))
	}
	return tests
}

func (b *block) test(param *fluentd.Param, of field, source string) regexpTest {
	test, err := newRegexpTest(of, source)
	if err != nil {
		b.errorf(param.Origin, "%s: %v", param.Key, err)
	}
	return test
}

func (b *block) regexp(param *fluentd.Param) (source string, ok bool) {
	source, ok = fluentd.Regexp(param.Text)
	if !ok {
		b.errorf(param.Origin, "%s: the expression does not end with /", param.Key)
	}
	return source, ok
}

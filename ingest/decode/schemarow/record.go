package schemarow

import (
	"fmt"
	"slices"
	"strings"
)

// record binds the fields of t to uses, all of which have a path.
func (b *binder) record(t *Type, uses []use, at place) *Step {
	uses = slices.Clone(uses)
	var wanted []string
	for i, u := range uses {
		if u.dotted && !slices.ContainsFunc(t.Fields, func(f Field) bool { return strings.EqualFold(f.Name, u.name) }) {
			uses[i].path, uses[i].lenient = strings.Split(u.name, "."), true
		}
		uses[i].dotted = false
		wanted = append(wanted, uses[i].path[0])
	}

	s := newStep(OpRecord, t)
	s.Watched, s.Prefix = at.watched, at.prefix
	names, byField := newMatcher(t, wanted), make([][]use, len(t.Fields))
	for _, u := range uses {
		switch index := names.find(u.path[0]); index {
		case missing:
			s.missing = append(s.missing, u.column)
		case ambiguous:
			return refuseAmbiguous(t, at.prefix+u.path[0])
		default:
			u.path = u.path[1:]
			byField[index] = append(byField[index], u)
		}
	}
	for i, f := range t.Fields {
		step := newStep(OpSkip, f.Type)
		if byField[i] != nil {
			step = b.value(f.Type, byField[i], place{at.prefix + f.Name + ".", at.watched})
		} else if at.watched {
			step.Unmatched = []byte(at.prefix + f.Name)
		}
		s.Steps = append(s.Steps, step)
	}
	return s
}

func refuseAmbiguous(t *Type, name string) *Step {
	return refusal(t, fmt.Sprintf("field %q is missing, and names that differ from it only in letter case are ambiguous", name))
}

// What matcher.find returns in place of a field.
const missing, ambiguous = -1, -2

// matcher finds the fields of a record by name.
type matcher struct {
	exact map[string]int
	// folded has the fields that nothing wants by their exact names.
	folded map[string]int
	// spellings has the ways in which each folded name is wanted.
	spellings map[string][]string
}

func newMatcher(t *Type, wanted []string) matcher {
	m := matcher{exact: map[string]int{}, folded: map[string]int{}, spellings: map[string][]string{}}
	for _, name := range wanted {
		if folded := strings.ToLower(name); !slices.Contains(m.spellings[folded], name) {
			m.spellings[folded] = append(m.spellings[folded], name)
		}
	}
	for i, f := range t.Fields {
		for _, alias := range f.Aliases {
			m.exact[alias] = i
		}
	}
	for i, f := range t.Fields {
		m.exact[f.Name] = i
		folded := strings.ToLower(f.Name)
		if slices.Contains(m.spellings[folded], f.Name) {
			continue
		}
		if _, taken := m.folded[folded]; taken || len(m.spellings[folded]) > 1 {
			i = ambiguous
		}
		m.folded[folded] = i
	}
	return m
}

func (m matcher) find(name string) int {
	if index, found := m.exact[name]; found {
		return index
	}
	if index, found := m.folded[strings.ToLower(name)]; found {
		return index
	}
	return missing
}

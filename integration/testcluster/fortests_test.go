package testcluster

import (
	"errors"
	"fmt"
	"testing"

	"github.com/chute-ingest/chute/integration/internal/process"
)

type verdict struct {
	TB
	outcome string
}

func (v *verdict) Skipf(string, ...any)  { v.outcome = "skip" }
func (v *verdict) Fatalf(string, ...any) { v.outcome = "fail" }

func TestMissingPrerequisiteSkipsUnlessRequired(t *testing.T) {
	missing := fmt.Errorf("fetch: %w", process.Require("no-such-program", "install it"))
	for _, c := range []struct {
		err            error
		required, want string
	}{
		{nil, "1", ""},
		{missing, "", "skip"},
		{missing, "1", "fail"},
		{errNoReplication, "1", "skip"},
		{errors.New("broken"), "", "fail"},
	} {
		t.Setenv(requireVariable, c.required)
		v := &verdict{TB: t}
		Check(v, c.err)
		equal(t, fmt.Sprint(c), v.outcome, c.want)
	}
}

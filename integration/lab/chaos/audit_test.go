package chaos

import "testing"

func TestTheAuditTellsEachKindOfWrongRow(t *testing.T) {
	at := func(offset int64) row { return row{origin{1, offset}, uint64(offset)} }
	good := map[row]bool{at(0): true, at(1): true, at(2): true, at(3): true, at(4): true}
	even := func(id uint64) bool { return id%2 == 0 }

	if f := compare(good, []row{at(0), at(2), at(4)}, even); !f.clean() || f.found != 3 {
		t.Errorf("a right replica gave %+v", f)
	}
	wrongValue := row{origin{1, 4}, 6}
	got := compare(good, []row{at(0), at(0), at(0), at(1), at(2), wrongValue}, even)
	if want := (findings{found: 2, lost: 1, doubled: 2, misplaced: 1, stray: 1}); got != want || got.clean() {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

package jsonrow

// variant is a field whose name differs from a wanted key's in letter case alone.
// It is read once the object has ended without the exact spelling.
type variant struct {
	alike []*key
	name  string
	pos   int
}

// readGroup reads an object into the columns of g that it has values for. The others are left to catchUp.
func (d *Decoder) readGroup(data []byte, pos int, g *group) int {
	g.row, g.filled = g.row+1, 0
	end := d.readObject(data, pos, &g.top)
	if end == failed || g.filled == len(g.targets) {
		return end
	}
	for _, t := range g.standbys {
		if t.row != g.row && t.standbyRow == g.row && d.fill(data, t.standbyPos, t) == failed {
			return failed
		}
	}
	return end
}

// catchUp marks the rows as absent that have left a column out since its last value.
func (g *group) catchUp() {
	for _, t := range g.targets {
		if t.row != g.row {
			t.column.AppendAbsentRows(int(g.row - t.row))
			t.row = g.row
		}
	}
}

func (d *Decoder) readObject(data []byte, pos int, parent *node) int {
	keys := parent.keys
	if keys == nil {
		return d.skip(data, pos)
	}
	d.visits++
	visit, variants, previous := d.visits, len(d.variants), &keys.start
	pos, more := d.open(data, pos, '}')
	for more {
		k := previous.follower
		if k.isAt(data, pos) && (len(k.literal) <= headSize || hasWord(data, pos, k.literal)) {
			pos += len(k.literal)
		} else {
			if k, pos = d.lookUp(data, pos, keys, k); pos == failed {
				return failed
			}
			previous.follower = k
		}
		if previous = k; peek(data, pos) <= ' ' {
			pos = skipSpace(data, pos)
		}
		if n := k.node; n != nil && n.only != nil && k.visit != visit {
			k.visit = visit
			n.only.claim()
			pos = d.readValue(data, pos, n.only)
		} else {
			pos = d.readField(data, pos, k, parent, visit)
		}
		if peek(data, pos) != ',' {
			pos, more = d.next(data, pos, '}')
		} else if pos++; peek(data, pos) != '"' {
			pos = skipSpace(data, pos)
		}
	}
	if len(d.variants) > variants && pos != failed && !d.readVariants(data, parent, variants, visit) {
		return failed
	}
	return pos
}

// readField reads the value of a key that is not simply the one column's.
func (d *Decoder) readField(data []byte, pos int, k *key, parent *node, visit uint64) int {
	switch {
	case k.node == nil:
		if k.alike != nil {
			d.variants = append(d.variants, variant{k.alike, k.name, pos})
		} else if parent.watched {
			d.report(parent.prefix, k.name)
		}
		return d.skip(data, pos)
	case k.visit == visit:
		return d.refuseValue(data, pos, k.node.name+" appears twice")
	}
	k.visit = visit
	return d.readNode(data, pos, k.node)
}

func (d *Decoder) report(prefix, name string) {
	d.name = append(append(d.name[:0], prefix...), name...)
	d.unmatched(d.name)
}

// lookUp reads a key and its colon, where isAt has not confirmed the guess.
func (d *Decoder) lookUp(data []byte, pos int, keys *keyTable, guess *key) (*key, int) {
	var recent **key
	if pos+headSize <= len(data) {
		recent = keys.recentSlot(data[pos+1 : d.specials.Next(pos+1)])
		if k := *recent; k.isAt(data, pos) && (len(k.literal) <= headSize || hasWord(data, pos, k.literal)) {
			return k, pos + len(k.literal)
		}
	} else if guess.literal != "" && hasWord(data, pos, guess.literal) {
		return guess, pos + len(guess.literal)
	}
	name, pos := d.readKey(data, pos)
	if pos == failed {
		return nil, failed
	}
	k := keys.find(name)
	if k == nil {
		k = keys.learn(name)
	}
	if recent != nil {
		*recent = k
	}
	return k, pos
}

// readVariants reads and pops the variants of the object that has just ended.
func (d *Decoder) readVariants(data []byte, n *node, first int, visit uint64) bool {
	d.depth++
	for _, v := range d.variants[first:] {
		used := false
		for _, k := range v.alike {
			if k.visit == visit {
				continue
			}
			used = true
			if len(v.alike) > 1 || k.variantVisit == visit {
				d.refuseValue(data, v.pos, k.node.name+" is missing, and names that differ from it only in letter case are ambiguous")
				return false
			}
			k.variantVisit = visit
			if d.readNode(data, v.pos, k.node) == failed {
				return false
			}
		}
		if !used && n.watched {
			d.report(n.prefix, v.name)
		}
	}
	d.depth--
	d.variants = d.variants[:first]
	return true
}

// readNode reads a value once for each use that is made of it.
func (d *Decoder) readNode(data []byte, pos int, n *node) int {
	first := peek(data, pos)
	if n.holdsRows {
		d.rootSeen = true
		return d.readObjects(data, pos, nil)
	}
	end := failed
	for _, t := range n.targets {
		if end = d.fill(data, pos, t); end == failed {
			return failed
		}
	}
	for _, t := range n.standbys {
		t.standbyRow, t.standbyPos = t.group.row, pos
	}
	switch {
	case first == '{' && n.keys != nil:
		return d.readObject(data, pos, n)
	case first == '[' && n.items != nil:
		return d.readItems(data, pos, n.items)
	case end != failed:
		return end
	case n.strict && first != 'n' && !isEmptyArray(data, pos):
		return d.refuseValue(data, pos, "a path leads into "+n.name+", which is "+describe(data, pos))
	}
	return d.skip(data, pos)
}

// isEmptyArray knows the [] that PHP and Lua write for an object without fields.
func isEmptyArray(data []byte, pos int) bool {
	return peek(data, pos) == '[' && peek(data, skipSpace(data, pos+1)) == ']'
}

func (d *Decoder) readItems(data []byte, pos int, items []item) int {
	pos, more := d.open(data, pos, ']')
	for index := 0; more; index++ {
		if len(items) > 0 && items[0].index == index {
			pos, items = d.readNode(data, pos, items[0].node), items[1:]
		} else {
			pos = d.skip(data, pos)
		}
		pos, more = d.next(data, pos, ']')
	}
	return pos
}

package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/AfterShip/clickhouse-sql-parser/parser"

	chsql "github.com/chute-ingest/chute/internal/clickhouse/sql"
)

type syntaxKind uint8

const (
	callSyntax syntaxKind = iota
	nameSyntax
	numberSyntax
	stringSyntax
	nullSyntax
	boolSyntax
)

// syntax is an expression with every operator written as the function that it stands for.
type syntax struct {
	kind syntaxKind
	text string
	args []*syntax
}

func callOf(function string, args ...*syntax) *syntax {
	return &syntax{kind: callSyntax, text: function, args: args}
}

// String tells calls of a random function apart. Replays rely on it staying as it is.
func (s *syntax) String() string {
	if s.kind != callSyntax {
		return fmt.Sprintf("%d:%s", s.kind, chsql.QuoteInHex(s.text, '\''))
	}
	args := make([]string, len(s.args))
	for i, arg := range s.args {
		args[i] = arg.String()
	}
	return s.text + "(" + strings.Join(args, ",") + ")"
}

func (c *compiler) parse(sql string) (*syntax, error) {
	ts, err := scan(sql)
	if err != nil {
		return nil, err
	}
	if len(ts) == 0 {
		return nil, errors.New("the expression is empty")
	}
	if ts.hasNotBeforeBracket() {
		c.relyOn(notBeforeBracket())
	}
	// The inner brackets make the parser read one expression, not a list or a clause.
	statements, err := parser.NewParser("SELECT (" + ts.rewrite(sql, ts.forParser(c.table)) + ")").ParseStmts()
	if failure, ok := errors.AsType[*parser.ParseError](err); ok && failure.Got != nil {
		return nil, fmt.Errorf("cannot read the expression near %q", failure.Got.String)
	}
	if err != nil {
		return nil, errors.New("cannot read the expression")
	}
	for i := range ts {
		if ts[i].Depth == 0 && ts.is(i, ",") {
			return nil, errors.New("this is a list, not one expression")
		}
	}
	query, ok := statements[0].(*parser.SelectQuery)
	if !ok || len(query.SelectItems) != 1 {
		return nil, errors.New("cannot read the expression")
	}
	var r reader
	tree := r.read(query.SelectItems[0].Expr)
	return tree, r.err
}

// forParser respells what the parser reads otherwise than the server: escapes in
// quoted names, columns named like keywords, and DATE '...', whose type it drops.
func (ts tokens) forParser(t Table) func(int) (string, int) {
	return func(i int) (string, int) {
		text := ts[i].Text
		switch {
		case !ts.isName(i):
		case ts[i].Kind == chsql.QuotedName:
			return chsql.QuoteInHex(text, '`'), 1
		case (ts.is(i, "DATE") || ts.is(i, "TIMESTAMP")) && i+1 < len(ts) && ts[i+1].Kind == chsql.String:
			if ts.is(i, "DATE") {
				return "toDate(" + chsql.QuoteInHex(ts[i+1].Text, '\'') + ")", 2
			}
			return "toDateTime(" + chsql.QuoteInHex(ts[i+1].Text, '\'') + ")", 2
		case ts.is(i+1, "[") || ts.is(i+1, "."):
			if _, ok := t.Column(text); ok {
				return chsql.QuoteInHex(text, '`'), 1
			}
		}
		return "", 0
	}
}

// reader turns the parser's tree into syntax, and keeps the first error.
type reader struct {
	depth int
	err   error
}

func (r *reader) refuse(err error) *syntax {
	if r.err == nil {
		r.err = err
	}
	return &syntax{kind: nullSyntax}
}

func (r *reader) unsupported(e parser.Expr) *syntax {
	return r.refuse(fmt.Errorf("the syntax of %.100s is not supported", parser.Format(e)))
}

func (r *reader) call(function string, args ...parser.Expr) *syntax {
	call := callOf(function)
	for _, arg := range args {
		call.args = append(call.args, r.read(arg))
	}
	return call
}

func (r *reader) read(expr parser.Expr) *syntax {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > 2*maxDepth+4 { // the parser spends two levels on a bracket
		return r.refuse(errTooDeep)
	}
	switch e := expr.(type) {
	case *parser.ColumnExpr:
		if e.Alias == nil {
			return r.read(e.Expr)
		}
	case *parser.Ident:
		return readName(e)
	case *parser.Path:
		parts := make([]string, len(e.Fields))
		for i, field := range e.Fields {
			parts[i] = chsql.Unescape(field.Name, '`')
		}
		return &syntax{kind: nameSyntax, text: strings.Join(parts, ".")}
	case *parser.NumberLiteral:
		return &syntax{kind: numberSyntax, text: e.Literal}
	case *parser.StringLiteral:
		return &syntax{kind: stringSyntax, text: chsql.Unescape(e.Literal, '\'')}
	case *parser.ParamExprList:
		return r.brackets("", e)
	case *parser.FunctionExpr:
		return r.brackets(e.Name.Name, e.Params)
	case *parser.ArrayParamList:
		return r.call("array", e.Items.Items...)
	case *parser.ObjectParams:
		return r.call("arrayElement", append([]parser.Expr{e.Object}, e.Params.Items.Items...)...)
	default:
		return r.operator(expr)
	}
	return r.unsupported(expr)
}

func readName(e *parser.Ident) *syntax {
	if e.QuoteType == parser.Unquoted {
		switch word := strings.ToLower(e.Name); word {
		case "null":
			return &syntax{kind: nullSyntax}
		case "true", "false":
			return &syntax{kind: boolSyntax, text: word}
		case "inf", "nan":
			return &syntax{kind: numberSyntax, text: word}
		}
	}
	return &syntax{kind: nameSyntax, text: chsql.Unescape(e.Name, '`')}
}

func (r *reader) brackets(function string, e *parser.ParamExprList) *syntax {
	switch {
	case e.ColumnArgList != nil || e.Items.HasDistinct:
		return r.unsupported(e)
	case function != "":
		return r.call(function, e.Items.Items...)
	case len(e.Items.Items) == 1:
		return r.read(e.Items.Items[0])
	}
	return r.call("tuple", e.Items.Items...)
}

func (r *reader) operator(expr parser.Expr) *syntax {
	switch e := expr.(type) {
	case *parser.BinaryOperation:
		return r.binary(e)
	case *parser.UnaryExpr:
		return r.unary(e)
	case *parser.IndexOperation:
		if name, ok := e.Index.(*parser.Ident); ok && !isNegation(e.Object) {
			return callOf("tupleElement", r.read(e.Object), &syntax{kind: stringSyntax, text: chsql.Unescape(name.Name, '`')})
		}
		return r.call("tupleElement", e.Object, e.Index)
	case *parser.TernaryOperation:
		return r.call("if", e.Condition, e.TrueExpr, e.FalseExpr)
	case *parser.IsNullExpr:
		return r.call("isNull", e.Expr)
	case *parser.IsNotNullExpr:
		return r.call("isNotNull", e.Expr)
	case *parser.CastExpr:
		if _, ok := e.AsType.(*parser.StringLiteral); ok {
			return r.call("CAST", e.Expr, e.AsType)
		}
		return callOf("CAST", r.read(e.Expr), &syntax{kind: stringSyntax, text: parser.Format(e.AsType)})
	case *parser.IntervalExpr:
		return r.call("toInterval"+strings.TrimSuffix(strings.ToLower(e.Unit.Name), "s"), e.Expr)
	case *parser.CaseExpr:
		return r.cases(e)
	}
	return r.unsupported(expr)
}

func isNegation(e parser.Expr) bool {
	_, ok := e.(*parser.UnaryExpr)
	return ok
}

func (r *reader) unary(e *parser.UnaryExpr) *syntax {
	_, isNumber := e.Expr.(*parser.NumberLiteral)
	operand := r.read(e.Expr)
	_, isName := e.Expr.(*parser.Ident)
	switch {
	case e.Kind == parser.TokenKindMinus && (isNumber || isName) && operand.kind == numberSyntax && operand.text[0] != '-':
		return &syntax{kind: numberSyntax, text: "-" + operand.text}
	case e.Kind == parser.TokenKindMinus:
		return callOf("negate", operand)
	case e.Kind == parser.KeywordNot:
		return callOf("not", operand)
	}
	return r.unsupported(e)
}

func (r *reader) binary(e *parser.BinaryOperation) *syntax {
	if e.Operation == parser.TokenKindDash {
		operand := r.read(e.LeftExpr)
		if _, ok := e.LeftExpr.(*parser.NumberLiteral); ok {
			operand.kind = stringSyntax // the server casts the literal's text
		}
		if isNegation(e.LeftExpr) {
			return r.unsupported(e)
		}
		return callOf("CAST", operand, &syntax{kind: stringSyntax, text: parser.Format(e.RightExpr)})
	}
	function, ok := map[parser.TokenKind]string{
		"+": "plus", "-": "minus", "*": "multiply", "/": "divide", "%": "modulo", "||": "concat",
		"=": "equals", "==": "equals", "!=": "notEquals", "<>": "notEquals",
		"<": "less", "<=": "lessOrEquals", ">": "greater", ">=": "greaterOrEquals",
		"AND": "and", "OR": "or", "IN": "in", "NOT IN": "notIn",
		"LIKE": "like", "NOT LIKE": "notLike", "ILIKE": "ilike", "NOT ILIKE": "notILike",
	}[e.Operation]
	// The parser binds IN more tightly than a comparison before it; the server does not.
	right, chained := e.RightExpr.(*parser.BinaryOperation)
	if !ok || e.HasGlobal || chained && strings.HasSuffix(string(right.Operation), "IN") && function != "and" && function != "or" {
		return r.unsupported(e)
	}
	call := r.call(function, e.LeftExpr, e.RightExpr)
	if left, chained := e.LeftExpr.(*parser.BinaryOperation); chained && left.Operation == e.Operation &&
		call.args[0].text == function && (function == "and" || function == "or" || function == "concat") {
		call.args = slices.Concat(call.args[0].args, call.args[1:])
	}
	return call
}

func (r *reader) cases(e *parser.CaseExpr) *syntax {
	call := callOf("multiIf")
	if e.Expr != nil {
		call = r.call("caseWithExpression", e.Expr)
	}
	for _, when := range e.Whens {
		call.args = append(call.args, r.read(when.When), r.read(when.Then))
	}
	otherwise := &syntax{kind: nullSyntax}
	if e.Else != nil {
		otherwise = r.read(e.Else)
	}
	call.args = append(call.args, otherwise)
	return call
}

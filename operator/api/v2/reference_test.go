package v2

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the reference of the Tenant's fields")

const (
	referencePath = "../../../docs/reference/tenant-fields.md"
	referenceHead = `# Fields of a Tenant

This page is generated from the types in ` + "`operator/api/v2` by `make generate`" + `. [The Tenant](tenant.md) has an example,
the annotations and the limits, and the status has [its own page](status.md). A type without a link is Kubernetes' own.
`
)

func TestReferenceIsCurrent(t *testing.T) {
	r := reference{t: t, types: declaredTypes(t), order: []string{"Tenant"}}
	page := referenceHead
	for i := 0; i < len(r.order); i++ { // Sections add those that they link to.
		page += r.section(r.order[i])
	}
	if *update {
		if err := os.WriteFile(referencePath, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(referencePath)
	if diff := cmp.Diff(string(stored), page); err != nil || diff != "" {
		t.Errorf("run: go test ./operator/api/v2 -run Reference -update\n%v\n%s", err, diff)
	}
}

type declaredType struct {
	expr ast.Expr
	doc  string
}

func declaredTypes(t *testing.T) map[string]declaredType {
	paths, _ := filepath.Glob("*.go")
	declared := map[string]declaredType{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if group, ok := decl.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				spec := group.Specs[0].(*ast.TypeSpec)
				declared[spec.Name.Name] = declaredType{spec.Type, group.Doc.Text()}
			}
		}
	}
	return declared
}

type reference struct {
	t     *testing.T
	types map[string]declaredType
	order []string
}

func (r *reference) section(name string) string {
	return fmt.Sprintf("\n## %s\n\n", name) + r.rows(name)
}

func (r *reference) rows(name string) (text string) {
	for _, field := range r.types[name].expr.(*ast.StructType).Fields.List {
		key, options, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		if _, ours := r.types[types.ExprString(field.Type)]; ours && key == "" {
			text += r.rows(types.ExprString(field.Type))
		}
		if key == "" || key == "-" || (name == "Tenant" && (key == "metadata" || key == "status")) {
			continue
		}
		goName, doc := types.ExprString(field.Type), field.Doc.Text()
		if len(field.Names) > 0 {
			goName = field.Names[0].Name
		}
		meaning, _, _ := strings.Cut(doc, "\n\n")
		meaning, described := strings.CutPrefix(strings.Join(strings.Fields(meaning), " "), goName+" ")
		if !described {
			r.t.Errorf("%s.%s needs a comment that starts with its name", name, goName)
			continue
		}
		kind := r.kind(field.Type) + rules(doc+r.types[types.ExprString(field.Type)].doc)
		if options == "" {
			kind += ", required"
		}
		text += fmt.Sprintf("- `%s` (%s) %s\n", key, kind, strings.NewReplacer("<", "&lt;", "*", `\*`).Replace(meaning))
	}
	return text
}

func (r *reference) kind(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		return r.kind(expr.X)
	case *ast.ArrayType:
		return "list of " + r.kind(expr.Elt)
	case *ast.MapType:
		return "map of " + r.kind(expr.Value)
	case *ast.SelectorExpr:
		return expr.Sel.Name
	}
	name := types.ExprString(expr)
	switch declared := r.types[name].expr.(type) {
	case nil:
		return name
	case *ast.StructType:
		if !slices.Contains(r.order, name) {
			r.order = append(r.order, name)
		}
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	default:
		return r.kind(declared)
	}
}

var ruleMarker = regexp.MustCompile(`(?m)^\+kubebuilder:validation:(?:items:)?(Enum|Min\w+|Max\w+)=(.*)$`)

// rules puts the schema's bounds into words.
func rules(doc string) (text string) {
	for _, marker := range ruleMarker.FindAllStringSubmatch(doc, -1) {
		switch rule, value := marker[1], marker[2]; {
		case rule == "Enum":
			text += ", `" + strings.ReplaceAll(value, ";", "` or `") + "`"
		case rule == "MaxLength":
			text += ", at most " + value + " characters"
		case strings.HasPrefix(rule, "Min"):
			text += ", at least " + value
		default:
			text += ", at most " + value
		}
	}
	return text
}

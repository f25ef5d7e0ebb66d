package plugin

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

var lineNumber = regexp.MustCompile(`^yaml: (line \d+):`)

// readManifests returns the objects of a YAML or JSON file, with lists taken
// apart. The parsers' errors quote what they stumble over, which may be a
// secret, so only the place is passed on.
func readManifests(file io.Reader) ([]unstructured.Unstructured, error) {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop))))
	var objects []unstructured.Unstructured
	for n := 1; ; n++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if _, isSyntax := errors.AsType[utilyaml.YAMLSyntaxError](err); isSyntax {
			return nil, fmt.Errorf("document %d ends in a line that has more than ---", n)
		} else if err != nil {
			return nil, err
		}
		text, err := yaml.YAMLToJSON(document)
		if err != nil {
			place := ""
			if found := lineNumber.FindStringSubmatch(err.Error()); found != nil {
				place = ", at its " + found[1]
			}
			return nil, fmt.Errorf("document %d is neither YAML nor JSON%s", n, place)
		}
		if string(text) == "null" {
			continue
		}
		found, err := objectsOf(text)
		if err != nil {
			return nil, fmt.Errorf("document %d is no Kubernetes object with an apiVersion and a kind", n)
		}
		objects = append(objects, found...)
	}
}

func objectsOf(text []byte) ([]unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := json.Unmarshal(text, &object); err != nil {
		return nil, err
	}
	if object.GetAPIVersion() == "" {
		return nil, errors.New("no apiVersion")
	}
	if !object.IsList() {
		return []unstructured.Unstructured{object}, nil
	}
	list, err := object.ToList()
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

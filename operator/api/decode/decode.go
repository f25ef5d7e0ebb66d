// Package decode reads stored custom resources that their Go types cannot hold.
//
// A schema admits more than the types do, and an earlier one may have admitted
// anything. Kubernetes' client decodes a list as a whole, so one such object
// would hide all the others.
package decode

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// QuantityPattern is that of every quantity in the CRD. Kubernetes' usual one
// admits 1e1.5, which does not parse, and 1e-999999999, which takes hours to.
const QuantityPattern = `^[+-]?([0-9]{1,64}(\.[0-9]{0,64})?|\.[0-9]{1,64})([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$`

var quantity = regexp.MustCompile(QuantityPattern)

// Object fills into, whose type must not call Object in turn. It leaves out each member of the
// spec and the status that holds a value which cannot be decoded. fault names the first in the spec.
func Object[T any](data []byte, into *T) (fault string, err error) {
	var parts map[string]json.RawMessage
	if err := json.Unmarshal(data, &parts); err != nil {
		return "", err
	}
	types := fieldsOf(reflect.TypeFor[T]())
	spec, fault := prune(parts["spec"], types["spec"], "spec")
	status, lost := prune(parts["status"], types["status"], "status")
	if fault != "" || lost != "" {
		parts["spec"], parts["status"] = spec, status
		data, _ = json.Marshal(parts) // All of it was JSON already.
	}
	return fault, kjson.Unmarshal(data, into)
}

// prune returns the JSON of a struct without its faulty members, and the first fault.
func prune(data json.RawMessage, t reflect.Type, path string) (_ json.RawMessage, first string) {
	var members map[string]json.RawMessage
	if data != nil && json.Unmarshal(data, &members) != nil {
		return nil, path + " is not an object"
	}
	types := fieldsOf(t)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if fault := faultIn(members[name], types[name], path+"."+name); fault != "" {
			delete(members, name)
			first = cmp.Or(first, fault)
		}
	}
	if first != "" {
		data, _ = json.Marshal(members)
	}
	return data, first
}

// faultIn names the first value that cannot be decoded, and never shows it, as it may be secret. t is nil for an unknown field.
func faultIn(data json.RawMessage, t reflect.Type, path string) (fault string) {
	if t == nil || string(data) == "null" {
		return ""
	}
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return faultIn(data, t.Elem(), path)
	case t == reflect.TypeFor[resource.Quantity]():
		if !quantity.MatchString(strings.Trim(string(data), `"`)) {
			return path + " is not a quantity such as 10Gi or 500m"
		}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case kind == reflect.Slice && json.Unmarshal(data, &elements) == nil:
		for i, element := range elements {
			fault = cmp.Or(fault, faultIn(element, t.Elem(), fmt.Sprintf("%s[%d]", path, i)))
		}
		return fault
	case kind == reflect.Map && json.Unmarshal(data, &members) == nil:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			fault = cmp.Or(fault, faultIn(members[key], t.Elem(), path+"."+key))
		}
		return fault
	case kind == reflect.Struct:
		_, fault = prune(data, t, path)
		return fault
	}
	if kjson.Unmarshal(data, reflect.New(t).Interface()) != nil {
		return path + " is of the wrong type, or out of range"
	}
	return ""
}

// fieldsOf returns the types of a struct's members, by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" && field.Anonymous {
			maps.Copy(types, fieldsOf(field.Type))
		} else if name != "-" {
			types[cmp.Or(name, field.Name)] = field.Type
		}
	}
	return types
}

package minio

import "testing"

func TestSamePolicy(t *testing.T) {
	const stated = `{"Statement":{"Effect":"Allow","Action":["b","a"],"Resource":"r","Condition":{"Bool":{"k":true}}}}`
	for other, want := range map[string]bool{
		`{"ID":"","Statement":[{"Sid":"","Resource":["r"],"Effect":"Allow","Action":["a","b"],"Condition":{"Bool":{"k":["true"]}}}]}`: true,
		`{"Statement":[{"Effect":"Deny","Action":["a","b"],"Resource":"r","Condition":{"Bool":{"k":true}}}]}`:                         false,
		`{"Statement":[{"Effect":"Allow","Action":["a,b"],"Resource":"r","Condition":{"Bool":{"k":true}}}]}`:                          false,
		`{"Statement":[{"Effect":"Allow","Action":["a","b"],"Resource":"r"}]}`:                                                        false,
	} {
		if SamePolicy([]byte(stated), []byte(other)) != want {
			t.Errorf("%s: %t", other, !want)
		}
	}
	// An empty prefix in a condition is the bucket's top.
	if SamePolicy([]byte(`{"Condition":{"StringEquals":{"s3:prefix":[""]}}}`), []byte(`{}`)) {
		t.Error("a condition on an empty value counts as none")
	}
}

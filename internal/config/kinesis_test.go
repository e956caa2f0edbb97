package config

import "testing"

func TestKinesisSettingsAsPeopleTypeThem(t *testing.T) {
	c, err := loadWith(t, "KINESIS_REGION=US-Gov-West-1 ;KINESIS_ENDPOINT=kinesis.example;KINESIS_ROLE_ARN=arn:aws-us-gov:iam::000000000000:role/a/b;KINESIS_EXTERNAL_ID=x")
	if err != nil {
		t.Fatal(err)
	}
	if k := c.Kinesis; k.Region != "us-gov-west-1" || k.Endpoint != "https://kinesis.example" || k.ExternalID != "x" {
		t.Errorf("got %+v", k)
	}
}

func TestKinesisSettingsThatCannotWork(t *testing.T) {
	wantRefusals(t, map[string]string{
		"KINESIS_ENDPOINT=a":                 "LAG_KINESIS_REGION is not set",
		"KINESIS_REGION=us-east-1,us-east-2": "is not one region",

		"KINESIS_REGION=us-east-1;KINESIS_ENDPOINT=https://me:hunter2@a": "LAG_KINESIS_ENDPOINT",
		"KINESIS_REGION=us-east-1;KINESIS_SPEC_ENDPOINTS=ftp://a":        "LAG_KINESIS_SPEC_ENDPOINTS",
		"KINESIS_REGION=us-east-1;KINESIS_ROLE_ARN=monitor":              "is not of the form",
		"KINESIS_REGION=us-east-1;KINESIS_EXTERNAL_ID=x":                 "needs LAG_KINESIS_ROLE_ARN",
		"KINESIS_REGION=us-east-1;KINESIS_PROBE_PERIOD=200ms":            "below the least",
	})
}

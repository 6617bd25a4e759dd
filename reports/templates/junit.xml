<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="faultdrill" tests="{{ self.count(None) }}" failures="{{ self.count(Some("failure")) }}" errors="{{ self.count(Some("error")) }}">
{%- for suite in suites %}
  <testsuite name="{{ suite.name }}" tests="{{ suite.count(None) }}" failures="{{ suite.count(Some("failure")) }}" errors="{{ suite.count(Some("error")) }}" skipped="{{ suite.count(Some("skipped")) }}" time="{{ self::seconds(suite.millis()) }}">
  {%- for case in suite.cases %}
    <testcase name="{{ case.name() }}" classname="{{ suite.name }}" time="{{ self::seconds(case.millis()) }}">
    {%- if let Some(element) = case.element -%}
      <{{ element }} type="{{ case.kind() }}" message="{{ case.message() }}">{{ case.description() }}</{{ element }}>
    {%- endif -%}
    </testcase>
  {%- endfor %}
  {%- if loop.first && !blind_spots.is_empty() %}
    <system-out>{{ blind_spots }}</system-out>
  {%- endif %}
  </testsuite>
{%- endfor %}
</testsuites>


<?xml version="1.0"?>
<!-- Debian packages no type checker for PHP. These are the faults that PHPMD can find instead. -->
<ruleset name="Rondo">
  <rule ref="rulesets/cleancode.xml/UndefinedVariable"/>
  <rule ref="rulesets/cleancode.xml/DuplicatedArrayKey"/>
  <rule ref="rulesets/unusedcode.xml/UnusedLocalVariable"/>
  <rule ref="rulesets/unusedcode.xml/UnusedPrivateField"/>
</ruleset>

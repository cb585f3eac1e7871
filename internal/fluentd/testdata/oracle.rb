# Answers the cases in $CASES with Fluentd's own parser and patterns, and writes the answers to $ANSWERS.
require 'json'
require 'fluent/config/v1_parser'
require 'fluent/match'

def outline(element)
  params = element.to_a.flat_map { |key, value| [key.to_s, value.to_s] }
  [element.name.to_s, element.arg, params, element.elements.map { |child| outline(child) }]
end

def read(text)
  outline(Fluent::Config::V1Parser.parse(text, 'case', '/nonexistent', Kernel.binding))
rescue StandardError
  nil
end

cases = JSON.parse(File.read(ENV.fetch('CASES')))
fits = cases['patterns'].map do |word|
  pattern = Fluent::MatchPattern.create(word)
  cases['tags'].map { |tag| pattern.match(tag) }
end
File.write(ENV.fetch('ANSWERS'), JSON.dump('outlines' => cases['files'].map { |text| read(text) }, 'fits' => fits))
exit!(0)

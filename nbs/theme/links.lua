-- Link each public name that is written as code to its entry in the reference.
local file = io.open(quarto.project.directory .. "/reference/addresses.json")
if not file then return {} end
local addresses = quarto.json.decode(file:read("a"))
file:close()

local function untouched(element) return element, false end

local function link(code)
  local address = addresses[code.text:gsub("%(%)$", "")]
  local here = pandoc.path.filename(quarto.doc.input_file)
  if address and address ~= here then return pandoc.Link(code, "/reference/" .. address), false end
end

-- An argument is not the function of the same name.
local function span(element) return element, not element.classes:includes("option") end

return { { traverse = "topdown", Span = span, Link = untouched, Header = untouched, Code = link } }

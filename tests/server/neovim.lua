-- Uses each feature through Neovim's own commands, and prints what a user would then see as JSON.
local seen = {}

local function wait(condition)
  assert(vim.wait(60000, condition, 10), "timed out")
end

local function open(name)
  if vim.fn.expand("%:t") ~= name then vim.cmd.edit(name) end
  wait(function() return #vim.lsp.get_clients({ bufnr = 0 }) > 0 end)
end

local function go(name, pattern)
  open(name)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern, "c") > 0, pattern)
end

local function place()
  return vim.fn.expand("%:t") .. ":" .. vim.fn.line(".")
end

local function jump(name, pattern)
  go(name, pattern)
  local from = place()
  vim.lsp.buf.definition()
  wait(function() return place() ~= from end)
  return place()
end

local function listed(request)
  local items
  request({ on_list = function(list) items = list.items end })
  wait(function() return items ~= nil end)
  return vim.tbl_map(function(item)
    return vim.fs.basename(item.filename) .. ":" .. item.lnum .. " " .. vim.trim(item.text)
  end, items)
end

local function popup(request)
  request()
  wait(function() return vim.b.lsp_floating_preview ~= nil end)
  local window = vim.b.lsp_floating_preview
  local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false)
  vim.api.nvim_win_close(window, true)
  vim.b.lsp_floating_preview = nil
  return table.concat(lines, "\n")
end

local function finding(name, code)
  open(name)
  local found
  wait(function()
    found = vim.iter(vim.diagnostic.get(0)):find(function(it) return it.code == code end)
    return found ~= nil
  end)
  return found.lnum + 1
end

local function edited(request)
  local tick = vim.b.changedtick
  request()
  wait(function() return vim.b.changedtick ~= tick end)
end

-- Leaves the cursor at the end of a new, unfinished line of the kernel.
local function begin_line(text)
  go("blur.cl", "const int x")
  vim.fn.append(".", text .. " ")
  vim.fn.cursor(vim.fn.line(".") + 1, #text + 1)
end

local function completions(text)
  begin_line(text)
  local params = vim.lsp.util.make_position_params(0, "utf-8")
  local _, answer = next(vim.lsp.buf_request_sync(0, "textDocument/completion", params, 60000))
  vim.cmd.delete()
  return vim.tbl_map(function(item) return item.label end, answer.result.items)
end

seen.definition_in_header = jump("blur.cl", [[= \zsweigh]])
seen.definition_of_macro = jump("blur.cl", "RADIUS")
seen.definition_from_host = jump("host.py", [[program\.\zsblur]])

go("blur.cl", "blur")
seen.references = listed(function(options) vim.lsp.buf.references(nil, options) end)
seen.document_symbols = listed(vim.lsp.buf.document_symbol)
seen.workspace_symbols = listed(function(options) vim.lsp.buf.workspace_symbol("wei", options) end)
seen.hover = popup(vim.lsp.buf.hover)

seen.dimmed = {}
wait(function() return #(vim.lsp.semantic_tokens.get_at_pos(0, 5, 4) or {}) > 0 end)
for line = 1, vim.fn.line("$") do
  for _, token in ipairs(vim.lsp.semantic_tokens.get_at_pos(0, line - 1, 0) or {}) do
    table.insert(seen.dimmed, line .. " " .. token.type)
  end
end

seen.names = completions("if (get_global_")
seen.members = completions("out[x] = (taps[0].")
begin_line("out[x] = weigh(taps[0], ")
seen.signature = popup(vim.lsp.buf.signature_help)
vim.cmd.delete()

begin_line("out[x] = get_globl_id(0);")
seen.typo = finding("blur.cl", "undeclared-name")
edited(function() vim.lsp.buf.code_action({ apply = true }) end)
seen.fixed = vim.trim(vim.fn.getline("."))
vim.cmd.delete()

go("host.py", ", taps)")
vim.cmd([[substitute/, taps)/)/]])
seen.launch_in_host = finding("host.py", "missing-argument")
seen.launch_in_kernel = finding("blur.cl", "missing-argument")

go("blur.cl", [[= \zsweigh]])
edited(function() vim.lsp.buf.rename("weighted") end)
go("blur.cl", "blur")
edited(function() vim.lsp.buf.rename("smooth") end)
local notify = vim.notify
vim.notify = function(message) seen.refusal = message end
go("blur.cl", [[int \zsx]])
vim.lsp.buf.rename("out")
wait(function() return seen.refusal ~= nil end)
vim.notify = notify
vim.cmd("silent wall")

io.stdout:write(vim.json.encode(seen))

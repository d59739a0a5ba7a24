-- Parses lines of payments into objects, sums them by account, and prints a statement.
local rounds = tonumber(arg[1]) or 10

local Account = {}
Account.__index = Account

function Account.new(name) return setmetatable({ name = name, cents = 0, entries = {} }, Account) end

function Account:book(cents, note)
  self.cents = self.cents + cents
  self.entries[#self.entries + 1] = { cents = cents, note = note }
end

local function lines(count)
  local made, state = {}, 7
  for number = 1, count do
    state = (state * 48271) % 2147483647
    made[number] = "acct" .. state % 300 .. ",acct" .. state // 300 % 300 .. "," .. state % 9999
  end
  return made
end

local function statement(payments)
  local accounts, names = {}, {}
  local function account(name)
    if not accounts[name] then
      accounts[name] = Account.new(name)
      table.insert(names, name)
    end
    return accounts[name]
  end
  for _, line in ipairs(payments) do
    local from, to, cents = line:match("^(%w+),(%w+),(%d+)$")
    account(from):book(-tonumber(cents), "to " .. to)
    account(to):book(tonumber(cents), "from " .. from)
  end
  table.sort(names, function(a, b) return accounts[a].cents < accounts[b].cents end)
  local printed = {}
  for _, name in ipairs(names) do
    local largest = 0
    for _, entry in ipairs(accounts[name].entries) do largest = math.max(largest, entry.cents) end
    printed[#printed + 1] = string.format("%s %d %d", name:upper(), accounts[name].cents, largest)
  end
  return table.concat(printed, "\n")
end

local length = 0
for _ = 1, rounds do length = length + #statement(lines(6000)) end
print(length)

-- For Lua's luv, and for Neovim, which runs the loop itself.
local uv = vim and vim.loop or require('luv')
local done = false

local function say(text)
  io.stdout:write(text, '\n')
end

uv.new_timer():start(1, 0, function()
  uv.sleep(300)
  uv.fs_stat('.', function(_, status)
    say(status.type)
    uv.spawn('sh', { args = { '-c', 'exit 3' } }, function(code)
      say('child: ' .. code)
      done = true
    end)
  end)
end)

if vim then
  vim.wait(60000, function() return done end)
  vim.cmd('cquit 7')
else
  uv.run()
  os.exit(7)
end

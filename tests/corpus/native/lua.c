/* The system's Lua 5.4. The script calls back into the plugin. */
#include "subject.h"
#include <lauxlib.h>
#include <lualib.h>

static int multiply(lua_State *lua) {
    lua_pushinteger(lua, luaL_checkinteger(lua, 1) * luaL_checkinteger(lua, 2));
    return 1;
}

const char *subject_square(void *instance, uint64_t n, Answer *answer) {
    (void)instance;
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    lua_register(lua, "multiply", multiply);
    lua_pushinteger(lua, (lua_Integer)n);
    lua_setglobal(lua, "n");
    int failed = luaL_dostring(lua, "assert(not pcall(multiply, {})) return multiply(n, n)");
    answer->square = (uint64_t)lua_tointeger(lua, -1);
    lua_close(lua);
    return failed ? "the script failed" : NULL;
}

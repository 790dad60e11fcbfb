/** For each language: a file, and its outline as `kind name first-last`, with children in brackets. */
export const SAMPLES = {
  "a.ts": [
    `import { x } from "./x";
/** Doc. */
@sealed
export class Shape {
  size = 1; // trailing
  @logged
  area(): number {
    const local = 2;
    return local;
  }
}
export const make = () => new Shape();
const LIMIT = 3;
interface Named { name: string; greet(): void }
type Id = string;
enum Colour { Red }
namespace Inner { export function f() {} }
`,
    "class Shape 2-11 [field size 5-5, method area 6-10], function make 12-12, constant LIMIT 13-13, interface Named 14-14 [field name 14-14, method greet 14-14], type Id 15-15, enum Colour 16-16, namespace Inner 17-17 [function f 17-17]",
  ],
  "a.tsx": ["export function App() {\n  return <p>hi</p>;\n}\n", "function App 1-3"],
  "a.js": [
    `const fs = require("fs");
function Old() {}
Old.prototype.run = function () {};
exports.go = () => {};
test("x", () => { const local = 1; });
`,
    "function Old 2-2, method run 3-3, function go 4-4",
  ],
  "a.py": [
    `LIMIT = 3
# About it.
@dataclass
class Shape:
    size = 1
    @property
    def area(self):
        local = 2
        return local

async def main(): pass
`,
    "constant LIMIT 1-1, class Shape 2-9 [field size 5-5, method area 6-9], function main 11-11",
  ],
  "a.go": [
    `package a
// Shape is one.
type Shape struct {
\tsize int
}
func (s *Shape) Area() int { var local = 1; return local }
const Limit = 3
type Sized interface { Area() int }
`,
    "struct Shape 2-5 [field size 4-4], method Area 6-6, constant Limit 7-7, interface Sized 8-8 [method Area 8-8]",
  ],
  "a.rs": [
    `/// Doc.
#[derive(Debug)]
pub struct Shape<T> { size: T }
impl<T> Sized for Shape<T> {
    fn area(&self) -> u32 { 1 }
}
macro_rules! twice { () => {} }
mod inner { const LIMIT: u32 = 3; }
`,
    "struct Shape 1-3 [field size 3-3], impl Shape 4-6 [method area 5-5], macro twice 7-7, module inner 8-8 [constant LIMIT 8-8]",
  ],
  "A.java": [
    `/** Doc. */
class Shape {
  @Inject
  int size;
  Shape() {}
  @Override
  int area() { int local = 1; return local; }
}
`,
    "class Shape 1-8 [field size 3-4, constructor Shape 5-5, method area 6-7]",
  ],
  "c.h": [
    `#define LIMIT 3
typedef struct point { int new; } point;
// Doc.
static char *
name(int class) { int local; return 0; }
int (*handler)(int);
LIB_API struct point run(void);
#define LIB_API extern
LIB_API DEPRECATED(void old(int a),
  "use run");
`,
    "macro LIMIT 1-1, struct point 2-2 [field new 2-2], function name 3-5, variable handler 6-6, function run 7-7, macro LIB_API 8-8, function old 9-10",
  ],
  "cpp.h": [
    `namespace geo {
template <class T>
class Shape {
 public:
  ~Shape();
  T &area() const;
};
}
int geo::Shape::sides() { return 1; }
`,
    "namespace geo 1-8 [class Shape 2-7 [method ~Shape 5-5, method area 6-6]], method sides 9-9",
  ],
  "a.cs": [
    `namespace Geo {
  /// Doc.
  [Serializable]
  class Shape {
    int size;
    public int Size { get; set; }
    int Area() { var local = 1; return local; }
  }
}
`,
    "namespace Geo 1-9 [class Shape 2-8 [field size 5-5, property Size 6-6, method Area 7-7]]",
  ],
  "a.rb": [
    `module Geo
  # Doc.
  class Shape < Base
    LIMIT = 3
    def self.make; end
    def empty?
      true
    end
  end
end
`,
    "module Geo 1-10 [class Shape 2-9 [constant LIMIT 4-4, method make 5-5, method empty? 6-8]]",
  ],
  "a.php": [
    `<?php
/** Doc. */
class Shape {
  const LIMIT = 3;
  private $size = 1;
  function area() { return 1; }
}
function make() {}
`,
    "class Shape 2-7 [constant LIMIT 4-4, field size 5-5, method area 6-6], function make 8-8",
  ],
};

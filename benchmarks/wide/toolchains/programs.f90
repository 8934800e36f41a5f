! Each part is compiled alone, to the stage that its first line names.

! PROGRAM saxpy hlfir
subroutine saxpy(n, a, x, y)
  integer :: n, i
  real :: a, x(n), y(n)
  do i = 1, n
    y(i) = a * x(i) + y(i)
  end do
end subroutine

! PROGRAM normalise hlfir
subroutine normalise(x)
  real :: x(:)
  x = (x - sum(x) / size(x)) / maxval(abs(x))
end subroutine

! PROGRAM gram hlfir
function gram(a, v) result(r)
  real :: a(4, 4), v(4), r
  r = dot_product(v, matmul(matmul(transpose(a), a), v))
end function

! PROGRAM masked hlfir
subroutine masked(x, y)
  real :: x(10), y(10)
  where (x > 0)
    y = log(x)
  elsewhere
    y = 0
  end where
end subroutine

! PROGRAM diagonal hlfir
subroutine diagonal(a, v)
  real :: a(8, 8), v(8)
  integer :: i
  forall (i = 1:8, v(i) /= 0) a(i, i) = 1 / v(i)
end subroutine

! PROGRAM greeting hlfir
function greeting(name) result(text)
  character(*) :: name
  character(32) :: text
  text = "Hello, " // trim(name)
  if (index(name, " ") > 1) text(1:1) = "h"
end function

! PROGRAM growing hlfir
subroutine grow(list, item)
  integer, allocatable :: list(:)
  integer :: item
  if (.not. allocated(list)) allocate(list(0))
  list = [list, item]
end subroutine

! PROGRAM particles hlfir
module particles
  type particle
    real :: position(3), velocity(3), mass
  end type
  real :: step = 0.01
contains
  subroutine move(p)
    type(particle) :: p
    p%position = p%position + step * p%velocity / p%mass
  end subroutine
end module

! PROGRAM days hlfir
integer function days(month, year)
  integer :: month, year
  select case (month)
  case (4, 6, 9, 11)
    days = 30
  case (2)
    days = merge(29, 28, mod(year, 4) == 0)
  case default
    days = 31
  end select
end function

! PROGRAM threads hlfir
subroutine total(x, n, s)
  integer :: n, i
  real :: x(n), s
  !$omp parallel do reduction(+:s)
  do i = 1, n
    s = s + x(i)**2
  end do
end subroutine

! PROGRAM concurrent hlfir
subroutine smooth(u, v)
  real :: u(16, 16), v(16, 16)
  integer :: i, j
  do concurrent (i = 2:15, j = 2:15)
    v(i, j) = (u(i - 1, j) + u(i + 1, j)) / 2
  end do
end subroutine

! PROGRAM euclid fir
integer function gcd(a, b)
  integer, value :: a, b
  integer :: t
  do while (b /= 0)
    t = mod(a, b)
    a = b
    b = t
  end do
  gcd = abs(a)
end function

! PROGRAM mandelbrot fir
integer function escapes(c)
  complex :: c, z
  z = 0
  do escapes = 1, 100
    z = z * z + conjg(c)
    if (abs(z) > 2) exit
  end do
end function

! PROGRAM report fir
program report
  integer :: n
  read *, n
  if (n < 0) stop 1
  print "(a, f8.3)", "root", sqrt(real(n))
end program

! PROGRAM linked fir
module linked
  type node
    integer :: value
    type(node), pointer :: next
  end type
contains
  recursive integer function total(list) result(t)
    type(node), pointer :: list
    t = 0
    if (associated(list)) t = list%value + total(list%next)
  end function
end module

! PROGRAM shapes fir
module shapes
  type shape
    real :: side
  contains
    procedure :: area
  end type
contains
  real function area(s)
    class(shape) :: s
    area = s%side**2
  end function
  real function twice(s)
    class(shape) :: s
    twice = 2 * s%area()
  end function
end module

! PROGRAM counter fir
integer function next(step)
  integer, optional :: step
  integer, save :: count = 0
  integer :: limit
  common /limits/ limit
  if (present(step)) count = count + step
  next = min(count, limit)
end function

! PROGRAM sections fir
subroutine reverse(a)
  real :: a(:, :)
  a(1, :) = a(2, size(a, 2):1:-1)
end subroutine

! PROGRAM bits fir
integer(8) function mix(x)
  integer(8) :: x
  mix = ieor(x, ishft(x, -33)) * 31
  if (btest(mix, 3) .and. popcnt(x) > 4) mix = ibset(not(mix), leadz(x))
end function

! PROGRAM trapezoid fir
double precision function integral(f, a, b)
  double precision, external :: f
  double precision :: a, b
  integral = (b - a) * (at(0d0) + at(1d0)) / 2
contains
  double precision function at(t)
    double precision :: t
    at = f(a + t * (b - a))
  end function
end function

! PROGRAM insertion fir
subroutine sort(a, n)
  integer :: n, a(n), i, j, item
  do i = 2, n
    item = a(i)
    do j = i - 1, 1, -1
      if (a(j) <= item) goto 10
      a(j + 1) = a(j)
    end do
10  a(j + 1) = item
  end do
end subroutine
